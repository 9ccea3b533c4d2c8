"""Tables of participants, of item norms and of trials."""
