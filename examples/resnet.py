"""Names what a picture shows, with ResNet-50."""

from pictures import classify

if __name__ == "__main__":
    classify("microsoft/resnet-50", __doc__)
