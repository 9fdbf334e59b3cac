package steps

import (
	"io"
	"strings"
	"sync"
)

// sharedLog takes writes from several goroutines.
type sharedLog struct {
	mu sync.Mutex
	to io.Writer
}

func (l *sharedLog) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.to.Write(data)
}

// editedLog rewrites each line, to say which workload or target it is about.
type editedLog struct {
	to   io.Writer
	edit func(line string) string
}

func (l editedLog) Write(data []byte) (int, error) {
	var text strings.Builder
	for line := range strings.Lines(string(data)) {
		text.WriteString(l.edit(line))
	}
	_, err := io.WriteString(l.to, text.String())
	return len(data), err
}
