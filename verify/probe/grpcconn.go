package probe

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc/codes"
)

// The values that every HTTP/2 connection starts with.
const (
	http2FrameBytes  = 16 << 10
	http2TableBytes  = 4096
	http2WindowBytes = 65535
)

// grpcConn makes unary gRPC calls with an empty request, one after another.
// grpc-go would hold each whole reply in memory. This holds one frame of it.
type grpcConn struct {
	in     *bufio.Reader
	out    *bufio.Writer
	framer *http2.Framer
	// headers are those of every request, apart from the method and the path.
	headers []hpack.HeaderField
	// nextStream is the stream of the next call, and lastStream the last that the server will serve.
	nextStream, lastStream uint32
}

// openGRPC greets the server, and waits for its greeting.
func openGRPC(conn net.Conn, headers []hpack.HeaderField) (*grpcConn, error) {
	c := &grpcConn{
		in: bufio.NewReaderSize(conn, 2*http2FrameBytes), out: bufio.NewWriterSize(conn, 512),
		headers: headers, nextStream: 1, lastStream: math.MaxInt32,
	}
	c.framer = http2.NewFramer(c.out, c.in)
	c.framer.SetMaxReadFrameSize(http2FrameBytes)
	c.framer.ReadMetaHeaders = hpack.NewDecoder(http2TableBytes, nil)
	c.framer.MaxHeaderListSize = MaxReplyBytes

	// The windows are wider than any reply that is accepted, so TCP alone paces the server.
	// A write to c.out keeps its error until Flush.
	_, _ = c.out.WriteString(http2.ClientPreface)
	_ = c.framer.WriteSettings(
		http2.Setting{ID: http2.SettingEnablePush, Val: 0},
		http2.Setting{ID: http2.SettingInitialWindowSize, Val: math.MaxInt32},
		http2.Setting{ID: http2.SettingMaxHeaderListSize, Val: MaxReplyBytes},
	)
	_ = c.framer.WriteWindowUpdate(0, math.MaxInt32-http2WindowBytes)
	if err := c.out.Flush(); err != nil {
		return nil, err
	}
	greeting, err := c.readFrame()
	if err != nil {
		return nil, fmt.Errorf("it did not answer in HTTP/2, as gRPC does: %w", err)
	}
	if greeting.Header().Type != http2.FrameSettings {
		return nil, errors.New("it did not answer in HTTP/2, as gRPC does")
	}
	return c, nil
}

// readFrame returns the next frame, having done what it asks of the connection.
func (c *grpcConn) readFrame() (http2.Frame, error) {
	if c.in.Buffered() == 0 {
		// If the connection is broken, the read says so.
		_ = c.out.Flush()
	}
	frame, err := c.framer.ReadFrame()
	if err != nil {
		// The end of the connection must not pass for the end of a reply.
		return nil, noEOF(err)
	}
	switch f := frame.(type) {
	case *http2.SettingsFrame:
		if !f.IsAck() {
			_ = c.framer.WriteSettingsAck()
		}
	case *http2.PingFrame:
		if !f.IsAck() {
			_ = c.framer.WritePing(true, f.Data)
		}
	case *http2.GoAwayFrame:
		c.lastStream = f.LastStreamID
	}
	return frame, nil
}

func noEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// call sends a request. The reply to the call before must have been read to its end.
func (c *grpcConn) call(method string) (*grpcReply, error) {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	encoder.SetMaxDynamicTableSize(0)
	for _, field := range append([]hpack.HeaderField{{Name: ":method", Value: http.MethodPost}, {Name: ":path", Value: method}}, c.headers...) {
		_ = encoder.WriteField(field) // a bytes.Buffer does not fail
	}
	stream := c.nextStream
	c.nextStream += 2

	first := block.Next(http2FrameBytes)
	_ = c.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: first, EndHeaders: block.Len() == 0})
	for block.Len() > 0 {
		next := block.Next(http2FrameBytes)
		_ = c.framer.WriteContinuation(stream, block.Len() == 0, next)
	}
	var emptyMessage messagePrefix
	_ = c.framer.WriteData(stream, true, emptyMessage[:])
	return &grpcReply{conn: c, stream: stream}, c.out.Flush()
}

// messagePrefix is a byte that says whether a message is compressed, and then its size.
type messagePrefix [5]byte

// grpcReply is the body of a reply. It ends in io.EOF only if the call ended with the status OK.
type grpcReply struct {
	conn   *grpcConn
	stream uint32
	// onData, unless nil, is called whenever more of the body has arrived.
	onData func()

	begun  bool
	unread []byte
	err    error
}

// replyError is a fault of a reply, in words that quote nothing of it.
type replyError string

func (e replyError) Error() string { return string(e) }

// statusError is a gRPC status other than OK. Its message is foreign text.
type statusError struct {
	code    codes.Code
	message string
}

func (e statusError) Error() string { return fmt.Sprintf("gRPC %s: %s", e.code, e.message) }

func (r *grpcReply) Read(b []byte) (int, error) {
	for len(r.unread) == 0 && r.err == nil {
		r.err = r.advance()
	}
	if len(r.unread) == 0 {
		return 0, r.err
	}
	n := copy(b, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// advance takes in one frame.
func (r *grpcReply) advance() error {
	if r.stream > r.conn.lastStream {
		return replyError("it is closing the connection")
	}
	frame, err := r.conn.readFrame()
	if err != nil || frame.Header().StreamID != r.stream {
		return err
	}
	switch f := frame.(type) {
	case *http2.RSTStreamFrame:
		return replyError("it broke off the call")
	case *http2.MetaHeadersFrame:
		return r.readHeaders(f)
	case *http2.DataFrame:
		if !r.begun || f.StreamEnded() {
			return replyError("the reply lacks its gRPC headers or status")
		}
		r.unread = f.Data()
		if len(r.unread) > 0 && r.onData != nil {
			r.onData()
		}
	}
	return nil
}

// readHeaders takes in the headers or the trailers. A reply with no body has both in one frame.
func (r *grpcReply) readHeaders(f *http2.MetaHeadersFrame) error {
	if f.Truncated {
		return replyError(fmt.Sprintf("the reply's headers are larger than %d KiB", MaxReplyBytes>>10))
	}
	if !r.begun && !strings.HasPrefix(header(f, "content-type"), "application/grpc") {
		code, _ := strconv.Atoi(f.PseudoValue("status"))
		if code == http.StatusNotFound {
			return statusError{codes.Unimplemented, "HTTP 404 Not Found"}
		}
		return replyError(fmt.Sprintf("the reply is HTTP %d %s, and not gRPC", code, http.StatusText(code)))
	}
	r.begun = true
	if !f.StreamEnded() {
		return nil
	}
	code, err := strconv.ParseUint(header(f, "grpc-status"), 10, 8)
	if err != nil {
		return replyError("the reply has no gRPC status")
	}
	if codes.Code(code) == codes.OK {
		return io.EOF
	}
	message, _ := url.PathUnescape(header(f, "grpc-message"))
	return statusError{codes.Code(code), message}
}

func header(f *http2.MetaHeadersFrame, name string) string {
	for _, field := range f.RegularFields() {
		if field.Name == name {
			return field.Value
		}
	}
	return ""
}

// messageSize reads up to the start of the reply's message.
func messageSize(body io.Reader) (int64, error) {
	var prefix messagePrefix
	if _, err := io.ReadFull(body, prefix[:]); err != nil {
		return 0, noEOF(err)
	}
	if prefix[0] != 0 {
		return 0, replyError("the reply is compressed, which was not asked for")
	}
	return int64(binary.BigEndian.Uint32(prefix[1:])), nil
}

// expectEnd reads what follows the reply's message, which must be the status OK.
func expectEnd(body io.Reader) error {
	_, err := io.ReadFull(body, make([]byte, 1))
	switch {
	case err == nil:
		return replyError("the reply has more than one message")
	case errors.Is(err, io.EOF):
		return nil
	}
	return err
}
