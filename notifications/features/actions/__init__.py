"""An item's buttons, and the handlers that they run."""
