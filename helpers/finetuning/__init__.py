"""What the fine-tuning notebooks, 14 to 17, share. The core never imports this."""
