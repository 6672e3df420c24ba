import asyncio

from askfirst.adapters.langchain import middleware, pauses
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.types import Command

THREAD = {"configurable": {"thread_id": "1"}}


def step(job, gate):
    class Model(BaseChatModel):
        _llm_type = "scripted"

        def bind_tools(self, tools, **options):
            return self

        def _generate(self, messages, *args, **options):
            results = sorted(message.content for message in messages if isinstance(message, ToolMessage))
            calls = [{"name": "save", "args": arguments, "id": call_id} for call_id, arguments in job.calls()]
            message = AIMessage(" | ".join(results), tool_calls=[] if results else calls)
            return ChatResult(generations=[ChatGeneration(message=message)])

    def build(saver):
        return create_agent(Model(), [job.tool()], middleware=[gated], checkpointer=saver)

    async def arun():
        async with AsyncSqliteSaver.from_conn_string(database) as saver:
            # A resume's value counts for nothing.
            value = Command(resume=True) if job.action == "resume" and len(job.paths) == 1 else given
            return await build(saver).ainvoke(value, config)

    gated = middleware(gate, pause=True)
    job.started()
    database = str(job.store / "graph.db")
    given = {"messages": "Save it."} if job.action == "start" else None
    config = job.kept() if job.action == "replay" else THREAD
    with SqliteSaver.from_conn_string(database) as saver:
        agent = build(saver)
        result = asyncio.run(arun()) if job.mode == "async" else agent.invoke(given, config)
        job.keep(agent.get_state(THREAD).config)
    return pauses(result), result["messages"][-1].content
