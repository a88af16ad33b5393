"""Real servers, a simulated provider and a driver for the product. Benchmarks use these too, so no pytest here."""
