"""What is measured on an image before anything is fitted. No torch."""
