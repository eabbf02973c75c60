"""What the fine-tuning notebooks, 15 to 17, share. The core never imports this."""
