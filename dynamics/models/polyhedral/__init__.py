"""Games whose scenarios are polyhedra of instances: equation (1), solved numerically."""
