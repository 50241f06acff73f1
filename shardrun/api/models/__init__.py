"""The model server, which runs Hugging Face models for all the workers of a machine.

Workers tokenise, and send windows of tokens to the server (`client`). The server (`server`) has a pool for
each model (`pool`), which sorts the windows into batches (`batching`) for its runners (`runner`): one for
each GPU or core. Only the server and its runners import torch (`loading`).
"""
