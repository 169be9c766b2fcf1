"""The layers that read data, each as a feed of batches."""
