from askfirst.adapters.pydantic_ai import capability, pauses, resumable
from pydantic import TypeAdapter
from pydantic_ai import Agent, DeferredToolRequests
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

REQUESTS = TypeAdapter(DeferredToolRequests)


def step(job, gate):
    def respond(messages, _info):
        parts = [part for message in messages for part in message.parts]
        if results := sorted(part.content for part in parts if isinstance(part, ToolReturnPart)):
            return ModelResponse([TextPart(" | ".join(results))])
        return ModelResponse([ToolCallPart("save", arguments, call_id) for call_id, arguments in job.calls()])

    agent = Agent(
        FunctionModel(respond),
        tools=[job.tool()],
        output_type=[str, DeferredToolRequests],
        capabilities=[capability(gate, pause=True)],
    )
    job.started()
    if job.action == "start":
        result = agent.run_sync("Save it.")
    else:
        messages, requests = job.kept()
        result = agent.run_sync(
            message_history=ModelMessagesTypeAdapter.validate_json(messages),
            deferred_tool_results=resumable(REQUESTS.validate_json(requests)),
        )
    if waiting := pauses(result.output):
        job.keep([result.all_messages_json().decode(), REQUESTS.dump_json(result.output).decode()])
        return waiting, ""
    return [], result.output
