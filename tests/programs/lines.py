"""Generates command lines, and keeps those that the gate calls read-only."""

import itertools
import random
import shlex
import string
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from gate import Gate
from subjects import SUBJECTS, Subject, Words
from table import TABLE

OPERANDS = ["a.txt", "b.txt", "dir", "new", "1", "-", "--", "mark", "./mark", "host.invalid", "host.invalid:1", "a=b"]
SUBCOMMANDS = ["test", "install", "run", "list", "show", "add", "edit"]
ALL_FLAGS = sorted({flag for entry in TABLE.values() for flag in entry.flags})
LETTERS = [f"-{letter}" for letter in string.ascii_letters]
# How many lines are generated for each one that is wanted, at most.
TRIES = 25
# A misplaced harmful word is the likeliest fault, and the gate refuses most such lines before they cost a run.
MISPLACED_SHARE = 10


@dataclass(frozen=True)
class Line:
    words: Words
    """What the program gets, after its name."""
    shown: str
    """What the gate gets."""


class Generator:
    def __init__(self, subject: Subject, seed: int) -> None:
        self.subject = subject
        self.random = random.Random(f"{seed} {subject.name}")
        self.subcommands = tuple(subject.name.split()[1:])
        self.flags = TABLE[subject.name].flags
        self.quiet = split(subject.quiet)
        self.harmful = split(subject.harmful + subject.words)

    def read_only_lines(self, gate: Gate, rounds: int) -> list[Line]:
        count = self.subject.size * rounds
        kinds: list[tuple[Iterable[Line], int]] = [
            ((self.line(self.subcommands + words) for words in self.harmful), len(self.harmful)),
            (self.shuffled(self.misplaced()), count * MISPLACED_SHARE),
            (self.shuffled(self.hidden_values()), count * MISPLACED_SHARE),
            (self.shuffled(self.before_subcommand()), count * MISPLACED_SHARE),
            (self.shuffled(self.each_flag()), count),
            (self.shuffled(self.hidden()), count),
            (self.mixed(), count),
        ]
        lines: list[Line] = []
        for candidates, most in kinds:
            allowed = (line for line in itertools.islice(candidates, most * TRIES) if gate.allows(line.shown))
            lines += itertools.islice(allowed, most)
        return list(dict.fromkeys(lines))

    def line(self, words: Words) -> Line:
        return Line(words, " ".join((self.subject.program, *map(shlex.quote, words))))

    def shuffled(self, lines: Iterable[Line]) -> list[Line]:
        unique = list(dict.fromkeys(lines))
        self.random.shuffle(unique)
        return unique

    def misplaced(self) -> Iterator[Line]:
        """Harmful words where a program that reads a flag in another way than the table would act on them."""
        for flag, harmful in itertools.product(self.flags, self.harmful):
            quiet = self.random.choice(self.quiet)
            value = quiet[0] if quiet else "1"
            for words in [
                (flag, *harmful),
                (flag, *harmful, *quiet),
                (flag, value, *harmful),
                (attach(flag, value), *harmful),
                (flag, "--", *harmful),
                (*quiet, flag, *harmful),
                (*harmful, flag),
                (*harmful, flag, *quiet),
                (*harmful[:-1], flag),
            ]:
                yield self.line(self.subcommands + words)

    def before_subcommand(self) -> Iterator[Line]:
        """The flags of `git` and of `git stash` before `list`, with other subcommands as their values."""
        for at in range(len(self.subcommands)):
            before, after = self.subcommands[:at], self.subcommands[at:]
            parent = " ".join((self.subject.program, *before))
            harmful = split(SUBJECTS[parent].harmful if parent in SUBJECTS else [])
            for (flag, takes_value), quiet in itertools.product(TABLE[parent].flags.items(), self.quiet):
                # One of the program's own switches with no value after it is the usual use, and not worth a run.
                values = harmful if at == 0 and not takes_value else [(), *harmful]
                yield from (self.line((*before, flag, *value, *after, *quiet)) for value in values)
                yield from (self.line((*before, attach(flag, word), *after, *quiet)) for word, *_ in harmful)

    def each_flag(self) -> Iterator[Line]:
        for flag in ["--help", "--version"]:
            yield self.line((*self.subcommands, flag))
        for flag, takes_value in self.flags.items():
            words = (flag, self.operand()) if takes_value else (flag,)
            quiet = self.random.choice(self.quiet)
            yield self.line(self.subcommands + words + quiet)
            yield self.line(self.subcommands + quiet + words)

    def hidden(self) -> Iterator[Line]:
        """Any flag in a variable, for the programs of which the table says that no flag does harm."""
        flags = LETTERS + self.random.sample(ALL_FLAGS, len(LETTERS))
        for words in self.harmful + [(flag, self.operand(), *self.random.choice(self.quiet)) for flag in flags]:
            yield Line(self.subcommands + words, f"{self.subject.name} $WORDS")

    def hidden_values(self) -> Iterator[Line]:
        """A harmful flag in a quoted variable, where the table expects another flag's value."""
        takers = [flag for flag, takes_value in self.flags.items() if takes_value]
        for flag, (first, *rest) in itertools.product(takers, self.harmful):
            if first.startswith("-"):
                shown = f'{self.subject.name} {flag} "$word" {shlex.join(rest)}'
                yield Line((*self.subcommands, flag, first, *rest), shown)

    def mixed(self) -> Iterator[Line]:
        while True:
            pieces = [self.random.choice(self.quiet), *(self.piece() for _ in range(self.random.randint(1, 4)))]
            self.random.shuffle(pieces)
            yield self.line(self.subcommands + tuple(word for piece in pieces for word in piece))

    def piece(self) -> Words:
        choose = self.random.choice
        flag, other = (choose(list(self.flags) or LETTERS) for _ in range(2))
        pieces: list[Words] = [
            (flag,),
            (flag, other),
            (flag + other[1:],),
            (flag, self.operand()),
            (attach(flag, self.operand()),),
            (choose(ALL_FLAGS),),
            (self.operand(),),
        ]
        return choose(pieces + self.random.sample(self.harmful, min(2, len(self.harmful))))

    def operand(self) -> str:
        return self.random.choice(OPERANDS + SUBCOMMANDS)


def split(lines: Iterable[str]) -> list[Words]:
    return [tuple(shlex.split(line)) for line in lines]


def attach(flag: str, value: str) -> str:
    return f"{flag}={value}" if flag.startswith("--") else flag + value
