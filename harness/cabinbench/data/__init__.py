"""The data model: recordings, the windows cut from them, and batches of each kind of modality."""
