"""Training the photo head: pairs, cached SigLIP features, and the losses that fit one to the other."""
