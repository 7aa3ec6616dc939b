"""What a scenario does to each workload: what is lost, down, blocked, interrupted or degraded."""
