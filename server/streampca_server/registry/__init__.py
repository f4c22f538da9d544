"""Models by ID: what each call means in terms of the store and the numerics."""
