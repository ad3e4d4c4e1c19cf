"""Orchestration: planning, training, evaluating and comparing. Only this writes a run's results."""
