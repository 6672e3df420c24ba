// Checks one call with generated stubs: check TOOL [JSON].
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	"example/askfirstv1"
)

func main() {
	if len(os.Args) < 2 || len(os.Args) > 3 {
		exit(2, "usage: check TOOL [JSON]")
	}
	request := &askfirstv1.CheckToolCallRequest{
		Tool:          os.Args[1],
		ArgumentsJson: "{}",
		Agent:         "go-example",
		Wait:          durationpb.New(2 * time.Second),
	}
	if len(os.Args) == 3 {
		request.ArgumentsJson = os.Args[2]
	}

	answer, err := decide(request)
	if err != nil {
		exit(2, "not run: %v", err)
	}
	switch answer.Verdict {
	case askfirstv1.Verdict_VERDICT_ALLOW:
		fmt.Println("ran", request.Tool, request.ArgumentsJson)
	case askfirstv1.Verdict_VERDICT_ALLOW_CHANGED:
		fmt.Println("ran", request.Tool, answer.ArgumentsJson)
	default:
		exit(1, "not run: %v: %s", answer.Verdict, answer.Reason)
	}
}

// decide sends the call again for as long as a person has not answered.
func decide(request *askfirstv1.CheckToolCallRequest) (*askfirstv1.CheckToolCallResponse, error) {
	address := os.Getenv("ASKFIRST_ADDR")
	if address == "" {
		address = "127.0.0.1:7410"
	}
	// Debian 12's gRPC is older than grpc.NewClient and insecure.NewCredentials, which replace these.
	connection, err := grpc.Dial(address, grpc.WithInsecure())
	if err != nil {
		return nil, err
	}
	defer connection.Close()

	gate := askfirstv1.NewGateServiceClient(connection)
	for {
		ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
		answer, err := gate.CheckToolCall(ctx, request)
		cancel()
		if err != nil || answer.Verdict != askfirstv1.Verdict_VERDICT_PENDING {
			return answer, err
		}
		fmt.Fprintln(os.Stderr, "waiting for a person")
	}
}

func exit(code int, format string, values ...any) {
	fmt.Fprintf(os.Stderr, format+"\n", values...)
	os.Exit(code)
}
