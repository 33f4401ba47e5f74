"""The ablations of Guo, Dai and Hoiem (2012), repeated on this implementation."""
