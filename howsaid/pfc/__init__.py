"""The PFC study: ranking features by the prosodic feature criterion."""
