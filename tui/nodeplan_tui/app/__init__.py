"""The Textual app. It shows what the library computes, and holds no rule about nodes."""
