package dag

// SumOp is the hash of an op's bytes.
var SumOp = opDomain.sum
