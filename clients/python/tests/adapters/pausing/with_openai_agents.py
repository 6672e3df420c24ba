import asyncio

from agents import Agent, Runner, RunState, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call
from askfirst.adapters.openai_agents import pauses, protect, resumable


def step(job, gate):
    return asyncio.run(astep(job, gate))


def model_of(job, name, calls):
    made = [[function_call(name, arguments, call_id=call_id) for call_id, arguments in calls]]
    return ScriptedModel([*(made if job.action == "start" else []), [assistant_message("Done.")]])


async def astep(job, gate):
    agent = saver = Agent("saver", model=model_of(job, "save", job.calls()), tools=[function_tool(job.tool())])
    if job.mode == "team":
        leader = model_of(job, "saver", [("lead", {"input": "Save it."})])
        agent = Agent("leader", model=leader, tools=[saver.as_tool("saver", "Saves")])
    protect(agent, gate, pause=True)
    job.started()

    given = "Save it." if job.action == "start" else await RunState.from_string(agent, job.kept())
    if job.mode == "stream":
        result = Runner.run_streamed(agent, given)
        async for _ in result.stream_events():
            pass
    else:
        result = await Runner.run(agent, given)
    if result.interruptions:
        assert len(result.interruptions) == len(pauses(result))
        job.keep(resumable(result).to_string())
        return pauses(result), ""
    return [], " | ".join(sorted(item["output"] for item in saver.model.last_call.input if "output" in item))
