"""A simulated caller: a policy that selects replies, and a synthesizer that renders them."""
