"""The rules that ask of a kernel: what does it cost?"""
