"""What the formats that run in containers share: archives, images, and what they can carry."""
