"""The experiments of the ECPC paper (Hoblos, Dridi, Zerhouni and Al Masry). docs/paper.md lists the assumptions."""
