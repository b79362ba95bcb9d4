"""The inbox: what ``notify`` stores, and how it is read, changed and pruned."""
