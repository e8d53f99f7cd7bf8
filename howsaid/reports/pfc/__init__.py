"""The PFC study's page and figures."""
