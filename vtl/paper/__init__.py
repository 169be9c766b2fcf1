"""The paper's 66 experiments: sweeps, deviations, the diff and its claims."""
