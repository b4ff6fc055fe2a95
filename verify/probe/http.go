package probe

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"example.com/routegate/internal/smallfile"
	"example.com/routegate/plans"
)

type httpProtocol struct {
	credentials
	plan plans.Probe
}

func (h httpProtocol) ask(ctx context.Context, conn net.Conn, target Target) (Answer, lister, error) {
	if h.tls != nil {
		conn = tls.Client(conn, h.tlsFor(target))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://publisher"+h.plan.Path, nil)
	if err != nil {
		return Answer{}, nil, err
	}
	request.Host = target.authority()
	request.Close = true
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "routegate")
	if h.authorization != "" && !target.NoToken {
		request.Header.Set("Authorization", string(h.authorization))
	}
	if err := request.Write(conn); err != nil {
		return Answer{}, nil, err
	}

	limited := &io.LimitedReader{R: conn, N: MaxReplyBytes + 1}
	body, err := readBody(limited, request)
	if limited.N == 0 {
		return Answer{}, nil, errReplyTooLarge
	}
	if err != nil {
		return Answer{}, nil, err
	}
	var fields object
	if json.Unmarshal(body, &fields) != nil {
		return Answer{}, nil, errors.New("the reply is not a JSON object")
	}
	return Answer{
		Instance: fields.text(h.plan.InstanceField),
		Version:  fields.text(h.plan.VersionField),
		Commit:   fields.text(h.plan.CommitField),
		Status:   fields.text("status"),
	}, noList, nil
}

func readBody(conn io.Reader, request *http.Request) ([]byte, error) {
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return nil, fmt.Errorf("HTTP 404 Not Found: the path is wrong, or %w", errOtherService)
	}
	// An unhealthy publisher sends its usual body with 503.
	if code := response.StatusCode; code != http.StatusOK && code != http.StatusServiceUnavailable {
		return nil, fmt.Errorf("HTTP %d %s", code, http.StatusText(code))
	}
	text, err := smallfile.NewTextReader(response.Body)
	if err != nil {
		return nil, fmt.Errorf("the reply cannot be read: %w", err)
	}
	return io.ReadAll(text)
}

type object map[string]json.RawMessage

// text returns the string or number at a dotted path, and "" for anything
// else. A number keeps its spelling, so that 1.10 does not become 1.1.
func (o object) text(path string) string {
	if path == "" {
		return ""
	}
	if raw, ok := o[path]; ok {
		var text string
		var number json.Number
		if json.Unmarshal(raw, &text) != nil && json.Unmarshal(raw, &number) == nil {
			return number.String()
		}
		return text
	}
	head, rest, _ := strings.Cut(path, ".")
	var inner object
	if json.Unmarshal(o[head], &inner) != nil {
		return ""
	}
	return inner.text(rest)
}
