"""Cases, scores and printing that several benchmarks use."""
