"""Models that minimise ½‖w‖² + C·Σ loss(f(x), y) by other means than the SMO solver alone."""
