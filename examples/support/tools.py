"""The agent's tools, which only write a line to a ledger. The customer comes from the sign-in, not from the model."""

from dataclasses import dataclass
from pathlib import Path

from langchain.tools import ToolRuntime, tool


@dataclass(frozen=True)
class Account:
    customer: str
    ledger: Path

    def record(self, entry: str) -> None:
        with self.ledger.open("a") as ledger:
            print(self.customer, entry, file=ledger)


@tool
def book(flight: str, runtime: ToolRuntime[Account]) -> str:
    """Books a flight."""
    runtime.context.record(f"book {flight}")
    return f"Booked {flight}."


@tool
def refund(amount: int, runtime: ToolRuntime[Account]) -> str:
    """Pays an amount back to the customer."""
    runtime.context.record(f"refund {amount}")
    return f"Refunded {amount}."
