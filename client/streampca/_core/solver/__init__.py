"""From moments to components, and from components to scores. No I/O."""
