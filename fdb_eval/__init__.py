"""Full-Duplex-Bench v3 on the agent core."""
