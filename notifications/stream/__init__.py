"""From a commit's wake-up to a client's socket."""
