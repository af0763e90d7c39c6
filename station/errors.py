class Refusal(Exception):
    """A request that cannot be met, with a message for the person who made it.

    Pages show the message, the API answers 400 with it, commands print it, and a job fails with it.
    """
