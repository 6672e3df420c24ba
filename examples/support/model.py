"""A scripted model that understands `book FLIGHT` and `refund AMOUNT`. Any LangChain chat model can replace it."""

import uuid
from typing import Any, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult


class ScriptedModel(BaseChatModel):
    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, *_args: object, **_options: object) -> Self:
        return self

    def _generate(self, messages: list[BaseMessage], *_args: object, **_options: object) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=_reply(messages[-1]))])


def _reply(last: BaseMessage) -> AIMessage:
    if isinstance(last, ToolMessage):
        return AIMessage(last.text)
    match last.text.split():
        case ["book", flight]:
            return _call("book", {"flight": flight})
        case ["refund", amount] if amount.isdecimal():
            return _call("refund", {"amount": int(amount)})
        case _:
            return AIMessage("Say `book FLIGHT` or `refund AMOUNT`.")


def _call(tool: str, arguments: dict[str, Any]) -> AIMessage:
    return AIMessage("", tool_calls=[{"name": tool, "args": arguments, "id": uuid.uuid4().hex}])
