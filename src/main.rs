fn main() -> std::process::ExitCode {
    askfirst::run()
}
