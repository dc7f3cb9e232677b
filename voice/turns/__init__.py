"""Turn-taking: when the caller has finished, and what may interrupt the agent."""
