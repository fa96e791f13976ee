#include "tools/dettrain/streams.h"

#include "runtime/files.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

// In UTF-8, the controls from U+0080 to U+009F are this byte and then their number.
enum { LEAD_BYTE = 0xC2, LONGEST_SPELLING = 8 };

typedef struct {
    int descriptor;
    int cause; // of the first failure
    bool after_lead;
} Channel;

static Channel output = {.descriptor = STDOUT_FILENO};
static Channel errors = {.descriptor = STDERR_FILENO};

static void put(Channel *channel, const char *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = write(channel->descriptor, bytes + done, size - done);
        if (count < 0) {
            channel->cause = channel->cause ? channel->cause : errno;
            return;
        }
        done += count;
    }
}

static size_t spell(Channel *channel, unsigned char byte, char *out) {
    char *end = out;
    bool high_control = channel->after_lead && byte >= 0x80 && byte < 0xA0;
    if (channel->after_lead && !high_control)
        *end++ = (char)LEAD_BYTE;
    channel->after_lead = byte == LEAD_BYTE;
    if (high_control || byte == 0x7F || (byte < ' ' && byte != '\n' && byte != '\t'))
        end += sprintf(end, "\\u%04x", byte);
    else if (byte != LEAD_BYTE)
        *end++ = (char)byte;
    return end - out;
}

static ssize_t write_spelled(void *channel, const char *bytes, size_t size) {
    char text[BUFSIZ];
    size_t length = 0;
    for (size_t i = 0; i < size; i++) {
        length += spell(channel, bytes[i], text + length);
        if (i + 1 == size || length > sizeof text - LONGEST_SPELLING) {
            put(channel, text, length);
            length = 0;
        }
    }
    return (ssize_t)size;
}

static FILE *open_channel(Channel *channel, int buffering) {
    FILE *stream =
        allocated(fopencookie(channel, "w", (cookie_io_functions_t){.write = write_spelled}));
    setvbuf(stream, NULL, buffering, 0);
    return stream;
}

void streams_open(void) {
    // A closed one would be given to the next file opened, and messages would end up in that.
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
    // So that `ulimit -f` fails a write as a full disk does.
    signal(SIGXFSZ, SIG_IGN);
    stdout = open_channel(&output, isatty(STDOUT_FILENO) ? _IOLBF : _IOFBF);
    stderr = open_channel(&errors, _IONBF);
}

bool streams_close(Error *error) {
    fflush(stdout);
    // A network file system may report a failed write only now.
    if (close(STDOUT_FILENO) != 0 && !output.cause)
        output.cause = errno;
    if (!output.cause)
        return true;
    // A verdict that was only printed, as by diff, is lost with it.
    if (!*error->message)
        *error = (Error){0};
    return fail(error, "cannot write the results: %s", strerror(output.cause));
}
