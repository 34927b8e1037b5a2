"""The computation: a graph of content-keyed nodes, from a dataset to a fold's predictions."""
