"""The frontier and the strategies on a recorded or generated web, with a virtual clock."""
