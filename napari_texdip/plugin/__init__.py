"""The only place that knows napari or Qt. Torch is imported in workers, never at the top."""
