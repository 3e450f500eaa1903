"""Speed and memory benchmarks, reported as ratios to baselines timed in the same run."""
