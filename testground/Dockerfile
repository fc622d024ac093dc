# For Testground's docker:generic builder, which puts the checkout under extra/.
FROM golang:1.26 AS build
COPY extra/*/ /copse/
RUN CGO_ENABLED=0 go build -C /copse/testground -o /plan ./plan

FROM busybox
COPY --from=build /plan /plan
ENTRYPOINT ["/plan"]
