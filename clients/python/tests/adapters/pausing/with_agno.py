import asyncio
import json

from agno.agent import Agent
from agno.db.sqlite import SqliteDb
from agno.models.base import Model
from agno.models.response import ModelResponse
from agno.run.agent import RunOutput
from agno.run.team import TeamRunOutput
from agno.team import Team
from askfirst.adapters.agno import pauses, protect, resumable


def model_of(name, calls):
    class Scripted(Model):
        def invoke(self, messages, **_):
            if results := sorted(message.content for message in messages if message.role == "tool"):
                return ModelResponse(role="assistant", content=" | ".join(results))
            made = [
                {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
                for call_id, arguments in calls
            ]
            return ModelResponse(role="assistant", tool_calls=made)

        async def ainvoke(self, messages, **_):
            return self.invoke(messages)

        def invoke_stream(self, messages, **_):
            yield self.invoke(messages)

        async def ainvoke_stream(self, messages, **_):
            yield self.invoke(messages)

        _parse_provider_response = _parse_provider_response_delta = None

    return Scripted(id="scripted")


async def last_of(events):
    return [event async for event in events][-1]


def step(job, gate):
    settings = {"db": SqliteDb(db_file=str(job.store / "agno.db")), "telemetry": False}
    agent = Agent(id="saver", model=model_of("save", job.calls()), tools=[job.tool()], **settings)
    if job.mode == "team":
        leader = model_of("delegate_task_to_member", [("lead", {"member_id": "saver", "task": "Save it."})])
        agent = Team(id="team", members=[agent], model=leader, **settings)
    protect(agent, gate, pause=True)
    job.started()

    options = {"session_id": "1"} | ({"stream": True, "yield_run_output": True} if "stream" in job.mode else {})
    if job.action == "start":
        method, given = "run", "Save it."
    else:
        run = (TeamRunOutput if job.mode == "team" else RunOutput).from_dict(job.kept())
        if job.action == "resume":
            run = agent.get_run_output(run.run_id, session_id="1")
        method, given = "continue_run", resumable(run)
    run = getattr(agent, f"a{method}" if "async" in job.mode else method)(given, **options)
    if "async" in job.mode:
        run = asyncio.run(last_of(run) if "stream" in job.mode else run)
    elif "stream" in job.mode:
        run = list(run)[-1]
    assert run.is_paused == bool(pauses(run))
    job.keep(run.to_dict())
    return pauses(run), run.content
