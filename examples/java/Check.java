import askfirst.v1.Gate.CheckToolCallRequest;
import askfirst.v1.Gate.CheckToolCallResponse;
import askfirst.v1.Gate.Verdict;
import askfirst.v1.GateServiceGrpc;
import com.google.protobuf.Duration;
import io.grpc.ManagedChannel;
import io.grpc.ManagedChannelBuilder;
import io.grpc.StatusRuntimeException;
import java.util.concurrent.TimeUnit;

/** Checks one call with generated stubs: Check TOOL [JSON]. */
public final class Check {
    public static void main(String[] args) {
        if (args.length < 1 || args.length > 2) {
            System.err.println("usage: Check TOOL [JSON]");
            System.exit(2);
        }
        CheckToolCallRequest request = CheckToolCallRequest.newBuilder()
                .setTool(args[0])
                .setArgumentsJson(args.length == 2 ? args[1] : "{}")
                .setAgent("java-example")
                .setWait(Duration.newBuilder().setSeconds(2))
                .build();
        String address = System.getenv().getOrDefault("ASKFIRST_ADDR", "127.0.0.1:7410");
        ManagedChannel channel = ManagedChannelBuilder.forTarget(address).usePlaintext().build();
        int exitCode = runIfAllowed(channel, request);
        channel.shutdownNow();
        System.exit(exitCode);
    }

    private static int runIfAllowed(ManagedChannel channel, CheckToolCallRequest request) {
        CheckToolCallResponse answer;
        try {
            answer = check(channel, request);
            while (answer.getVerdict() == Verdict.VERDICT_PENDING) {
                System.err.println("waiting for a person");
                answer = check(channel, request);
            }
        } catch (StatusRuntimeException error) {
            System.err.println("not run: " + error.getMessage());
            return 2;
        }
        if (answer.getVerdict() != Verdict.VERDICT_ALLOW) {
            System.err.println("not run: " + answer.getVerdict() + ": " + answer.getReason());
            return 1;
        }
        System.out.println("ran " + request.getTool() + " " + request.getArgumentsJson());
        return 0;
    }

    private static CheckToolCallResponse check(ManagedChannel channel, CheckToolCallRequest request) {
        // A stub's deadline is a moment, so each RPC needs a new one.
        return GateServiceGrpc.newBlockingStub(channel).withDeadlineAfter(30, TimeUnit.SECONDS).checkToolCall(request);
    }
}
