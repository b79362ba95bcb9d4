"""The servers under test.

Each streams to the user named in the query string, greets a stream once it is subscribed, and
sends the JSON body of `POST /send?user=7` to one user, or of `POST /send?all=5000` to all.
"""
