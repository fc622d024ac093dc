package p2p

const QUICDelay, CrossingDial = quicDelay, crossingDial
