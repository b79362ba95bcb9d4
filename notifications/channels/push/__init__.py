"""Web Push: what a push says, who may get it, and how it is signed and posted."""
