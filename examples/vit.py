"""Names what a picture shows, with the vision transformer ViT-B/16."""

from pictures import classify

if __name__ == "__main__":
    classify("google/vit-base-patch16-224", __doc__)
