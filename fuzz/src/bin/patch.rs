#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| askfirst::fuzz::run(askfirst::fuzz::patch, input));
