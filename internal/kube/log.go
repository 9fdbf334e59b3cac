package kube

import (
	"context"
	"net/http"
	"strconv"
)

// mostLog bounds the bytes of a log that are read.
const mostLog = "262144"

// Log returns the last lines that a container of a pod has written.
func Log(ctx context.Context, c *Client, pod Ref, container string, lines int) (string, error) {
	request := c.request(http.MethodGet, pod).Suffix("log").
		Param("container", container).Param("tailLines", strconv.Itoa(lines)).Param("limitBytes", mostLog)
	data, err := request.DoRaw(ctx)
	return string(data), err
}
