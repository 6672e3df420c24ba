"""A support agent as a web service. No request waits for a person: the run pauses, and a later request resumes it."""

import os
import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from askfirst import Gate
from askfirst.adapters import Pause
from askfirst.adapters.langchain import middleware, pauses
from fastapi import Depends, FastAPI, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from langchain.agents import create_agent
from langchain.agents.middleware.types import InputAgentState
from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite import SqliteSaver
from model import ScriptedModel
from pydantic import BaseModel, Field
from tools import Account, book, refund

# In place of the shop's own sign-in. The daemon does not know these, so this process can approve nothing.
SIGN_INS = {"example-sign-in-1": "customer-1@example.com", "example-sign-in-2": "customer-2@example.com"}
DATA = Path(os.environ["SUPPORT_DATA"])
DATA.mkdir(parents=True, exist_ok=True)

app = FastAPI(title="Support")
gate = Gate(agent="support")
agent = create_agent(
    ScriptedModel(),
    [book, refund],
    middleware=[middleware(gate, pause=True)],
    context_schema=Account,
    checkpointer=SqliteSaver(sqlite3.connect(DATA / "conversations.db", check_same_thread=False)),
)
turns = {customer: threading.Lock() for customer in SIGN_INS.values()}


class Message(BaseModel):
    text: str = Field(max_length=1000)


class Reply(BaseModel):
    text: str | None = None
    waiting_for: list[Pause] = []


def signed_in(credentials: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> str:
    for token, customer in SIGN_INS.items():
        if secrets.compare_digest(token.encode(), credentials.credentials.encode()):
            return customer
    raise HTTPException(401, "Sign in first.")


Customer = Annotated[str, Depends(signed_in)]


@app.post("/conversations/{conversation}/messages")
def send(conversation: int, message: Message, customer: Customer) -> Reply:
    with turn(customer, conversation) as thread:
        if agent.get_state(thread).next:
            raise HTTPException(409, "This conversation is paused. Resume it first.")
        return run({"messages": [HumanMessage(message.text)]}, thread, customer)


@app.post("/conversations/{conversation}/resume")
def resume(conversation: int, customer: Customer) -> Reply:
    """Permits nothing: the paused call is checked again, and runs only if the daemon has a yes for it."""
    with turn(customer, conversation) as thread:
        if not agent.get_state(thread).next:
            raise HTTPException(409, "This conversation is not paused.")
        return run(None, thread, customer)


@contextmanager
def turn(customer: str, conversation: int) -> Iterator[RunnableConfig]:
    """A yes belongs to a session and a user, so each request of a conversation names the same two."""
    if not turns[customer].acquire(blocking=False):
        raise HTTPException(409, "Your last request is still running.")
    try:
        with gate.session(f"{customer}/{conversation}", user=customer) as session:
            yield {"configurable": {"thread_id": session}}
    finally:
        turns[customer].release()


def run(update: InputAgentState | None, thread: RunnableConfig, customer: str) -> Reply:
    state = agent.invoke(update, thread, context=Account(customer, DATA / "ledger.txt"), durability="sync")
    waiting = pauses(state)
    return Reply(waiting_for=waiting) if waiting else Reply(text=state["messages"][-1].text)
