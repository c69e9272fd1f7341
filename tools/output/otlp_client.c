// The variables are those of OpenTelemetry's exporter specification; the statuses and answers are
// those of the OTLP/HTTP specification.
#include "output/otlp_client.h"

#include "base/error.h"
#include "base/text.h"
#include "otlp.pb-c.h"
#include "output/gzip.h"
#include "output/libcurl.h"

#include <string.h>
#include <unistd.h>

#define PROFILES_PATH "v1development/profiles"
#define DEFAULT_TIMEOUT_MS 10000
#define LONGEST_TIMEOUT_MS 3600000
#define LONGEST_RETRY_AFTER_S 3600
#define LONGEST_ANSWER 65536
#define LONGEST_QUOTE 300

struct pm_otlp_client {
    pm_libcurl curl;
    CURL *handle;
    struct curl_slist *headers;
    char *name;
    GPtrArray *secrets;
    guint64 timeout_ms;
    bool compresses;
    gint cancelled;
    GByteArray *answer;
};

// A variable for profiles comes before the general one. `*variable` is freed by the caller.
static const char *setting(const char *name, char **variable) {
    *variable = g_strconcat("OTEL_EXPORTER_OTLP_PROFILES_", name, NULL);
    const char *value = g_getenv(*variable);
    if (value == NULL || *value == '\0') {
        g_free(*variable);
        *variable = g_strconcat("OTEL_EXPORTER_OTLP_", name, NULL);
        value = g_getenv(*variable);
    }
    return value != NULL && *value != '\0' ? value : NULL;
}

// A collector may quote a part alone, such as the token of `Bearer TOKEN`.
static void add_secrets(pm_otlp_client *self, const char *text) {
    g_auto(GStrv) parts = g_strsplit_set(text != NULL ? text : "", " :&", -1);
    for (char **part = parts; *part != NULL; part++) {
        if (**part != '\0') {
            g_ptr_array_add(self->secrets, g_strdup(*part));
        }
    }
}

static void add_url_secrets(pm_otlp_client *self, GUri *uri) {
    const char *encoded[] = {g_uri_get_userinfo(uri), g_uri_get_query(uri)};
    for (size_t i = 0; i < G_N_ELEMENTS(encoded); i++) {
        g_autofree char *plain = g_uri_unescape_string(encoded[i], NULL);
        g_autofree char *basic =
            plain != NULL ? g_base64_encode((const guchar *)plain, strlen(plain)) : NULL;
        g_autofree char *values = plain != NULL ? g_strdelimit(g_strdup(plain), "=", ' ') : NULL;
        add_secrets(self, encoded[i]);
        add_secrets(self, values);
        add_secrets(self, basic);
    }
}

static bool set_url(pm_otlp_client *self, const char *url, GError **error) {
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    const char *scheme = uri != NULL ? g_uri_get_scheme(uri) : "";
    const char *host = uri != NULL ? g_uri_get_host(uri) : NULL;
    if ((strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0) || host == NULL ||
        *host == '\0') {
        return pm_fail_usage(error,
                             "--push needs a collector's URL, such as http://localhost:4318");
    }
    const char *base = g_uri_get_path(uri);
    g_autofree char *path = g_str_has_suffix(base, "/" PROFILES_PATH)
                                ? g_strdup(base)
                                : g_build_path("/", "/", base, PROFILES_PATH, NULL);
    g_autofree char *whole = g_uri_join(G_URI_FLAGS_ENCODED, scheme, g_uri_get_userinfo(uri), host,
                                        g_uri_get_port(uri), path, g_uri_get_query(uri), NULL);
    self->curl.set(self->handle, CURLOPT_URL, whole);
    self->name =
        g_uri_join(G_URI_FLAGS_ENCODED, scheme, NULL, host, g_uri_get_port(uri), "", NULL, NULL);
    add_url_secrets(self, uri);
    return true;
}

static bool add_header(pm_otlp_client *self, const char *entry) {
    g_auto(GStrv) sides = g_strsplit(entry, "=", 2);
    if (g_strv_length(sides) != 2) {
        return false;
    }
    const char *name = g_strstrip(sides[0]);
    g_autofree char *value = g_uri_unescape_string(g_strstrip(sides[1]), NULL);
    bool is_token =
        name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "!#$%&'*+-.^_`|~")] == '\0';
    if (*name == '\0' || !is_token || value == NULL || strpbrk(value, "\r\n") != NULL) {
        return false;
    }
    g_autofree char *header = g_strconcat(name, ": ", value, NULL);
    self->headers = self->curl.append(self->headers, header);
    add_secrets(self, value);
    return true;
}

static bool set_headers(pm_otlp_client *self, GError **error) {
    g_autofree char *variable = NULL;
    const char *list = setting("HEADERS", &variable);
    g_auto(GStrv) entries = g_strsplit(list != NULL ? list : "", ",", -1);
    for (guint i = 0; entries[i] != NULL; i++) {
        if (*g_strstrip(entries[i]) != '\0' && !add_header(self, entries[i])) {
            return pm_fail_usage(error, "entry %u of %s is not NAME=VALUE, with %%20 for a space",
                                 i + 1, variable);
        }
    }
    self->headers = self->curl.append(self->headers, "Content-Type: application/x-protobuf");
    self->headers = self->curl.append(self->headers, "Expect:"); // saves a round trip
    if (self->compresses) {
        self->headers = self->curl.append(self->headers, "Content-Encoding: gzip");
    }
    self->curl.set(self->handle, CURLOPT_HTTPHEADER, self->headers);
    return true;
}

// The value is not quoted: it may be the key itself, by mistake.
static bool set_file(pm_otlp_client *self, const char *name, CURLoption option, GError **error) {
    g_autofree char *variable = NULL;
    const char *path = setting(name, &variable);
    if (path == NULL) {
        return true;
    }
    if (access(path, R_OK) != 0) {
        return pm_fail_errno(error, "cannot read the file that %s names", variable);
    }
    self->curl.set(self->handle, option, path);
    return true;
}

static bool set_timeout(pm_otlp_client *self, GError **error) {
    g_autofree char *variable = NULL;
    const char *text = setting("TIMEOUT", &variable);
    self->timeout_ms = DEFAULT_TIMEOUT_MS;
    if (text != NULL &&
        !g_ascii_string_to_unsigned(text, 10, 1, LONGEST_TIMEOUT_MS, &self->timeout_ms, NULL)) {
        return pm_fail_usage(error, "%s needs milliseconds, from 1 to %d", variable,
                             LONGEST_TIMEOUT_MS);
    }
    self->curl.set(self->handle, CURLOPT_TIMEOUT_MS, (long)self->timeout_ms);
    return true;
}

static bool set_compression(pm_otlp_client *self, GError **error) {
    g_autofree char *variable = NULL;
    const char *name = setting("COMPRESSION", &variable);
    self->compresses = name == NULL || g_ascii_strcasecmp(name, "gzip") == 0;
    if (!self->compresses && g_ascii_strcasecmp(name, "none") != 0) {
        return pm_fail_usage(error, "%s is gzip or none", variable);
    }
    return true;
}

static size_t keep_answer(const char *bytes, size_t size, size_t count, void *data) {
    GByteArray *answer = data;
    g_byte_array_append(answer, (const guint8 *)bytes,
                        (guint)MIN(size * count, LONGEST_ANSWER - answer->len));
    return size * count;
}

static int is_cancelled(void *data, G_GNUC_UNUSED curl_off_t to_receive,
                        G_GNUC_UNUSED curl_off_t received, G_GNUC_UNUSED curl_off_t to_send,
                        G_GNUC_UNUSED curl_off_t sent) {
    return g_atomic_int_get(&((pm_otlp_client *)data)->cancelled);
}

// Redirections are not followed, so the headers reach no other host.
static void set_behaviour(pm_otlp_client *self) {
    self->curl.set(self->handle, CURLOPT_USERAGENT, "perfmap");
    self->curl.set(self->handle, CURLOPT_NOSIGNAL, 1L);
    self->curl.set(self->handle, CURLOPT_WRITEFUNCTION, keep_answer);
    self->curl.set(self->handle, CURLOPT_WRITEDATA, self->answer);
    self->curl.set(self->handle, CURLOPT_NOPROGRESS, 0L);
    self->curl.set(self->handle, CURLOPT_XFERINFOFUNCTION, is_cancelled);
    self->curl.set(self->handle, CURLOPT_XFERINFODATA, self);
}

pm_otlp_client *pm_otlp_client_new(const char *url, GError **error) {
    g_autoptr(pm_otlp_client) self = g_new0(pm_otlp_client, 1);
    self->secrets = g_ptr_array_new_with_free_func(g_free);
    self->answer = g_byte_array_new();
    if (!pm_libcurl_load(&self->curl, error)) {
        return NULL;
    }
    self->handle = self->curl.init();
    if (self->handle == NULL) {
        pm_fail(error, "libcurl could not start");
        return NULL;
    }
    set_behaviour(self);
    bool ready = set_url(self, url, error) && set_timeout(self, error) &&
                 set_compression(self, error) && set_headers(self, error) &&
                 set_file(self, "CERTIFICATE", CURLOPT_CAINFO, error) &&
                 set_file(self, "CLIENT_CERTIFICATE", CURLOPT_SSLCERT, error) &&
                 set_file(self, "CLIENT_KEY", CURLOPT_SSLKEY, error);
    return ready ? g_steal_pointer(&self) : NULL;
}

void pm_otlp_client_free(pm_otlp_client *client) {
    if (client == NULL) {
        return;
    }
    if (client->handle != NULL) {
        client->curl.cleanup(client->handle);
        client->curl.free_list(client->headers);
    }
    g_free(client->name);
    g_ptr_array_unref(client->secrets);
    g_byte_array_unref(client->answer);
    g_free(client);
}

const char *pm_otlp_client_name(const pm_otlp_client *client) {
    return client->name;
}

int64_t pm_otlp_client_timeout(const pm_otlp_client *client) {
    return (int64_t)client->timeout_ms * G_TIME_SPAN_MILLISECOND;
}

GBytes *pm_otlp_client_body(const pm_otlp_client *client, GBytes *request) {
    if (!client->compresses) {
        return g_bytes_ref(request);
    }
    size_t size = 0;
    const void *bytes = g_bytes_get_data(request, &size);
    pm_gzip gzip;
    pm_gzip_init(&gzip);
    pm_gzip_reserve(&gzip, size);
    memcpy(gzip.next, bytes, size);
    gzip.next += size;
    return g_byte_array_free_to_bytes(pm_gzip_finish(&gzip));
}

void pm_otlp_client_cancel(pm_otlp_client *client) {
    g_atomic_int_set(&client->cancelled, true);
}

// `what`, and after it the collector's own words, unless they repeat a secret.
static char *describe(const pm_otlp_client *self, const char *what, const char *words) {
    bool quotes = g_utf8_validate(words, -1, NULL);
    for (guint i = 0; i < self->secrets->len; i++) {
        quotes = quotes && strstr(words, g_ptr_array_index(self->secrets, i)) == NULL;
    }
    g_autofree char *start = g_strndup(words, MIN(strcspn(words, "\r\n"), LONGEST_QUOTE));
    g_autofree char *printable = pm_text_printable(start);
    return quotes && *start != '\0' ? g_strdup_printf("%s (%s)", what, printable) : g_strdup(what);
}

static pm_post_result read_acceptance(const pm_otlp_client *self) {
    pm_post_result result = {.outcome = PM_POST_ACCEPTED};
    Otlp__Response *response = otlp__response__unpack(NULL, self->answer->len, self->answer->data);
    if (response == NULL) {
        return result;
    }
    if (response->partial_success != NULL && response->partial_success->rejected > 0) {
        result.outcome = PM_POST_REFUSED;
        result.problem = describe(self, "it rejected a part", response->partial_success->text);
    }
    otlp__response__free_unpacked(response, NULL);
    return result;
}

// A collector explains itself in a Status; Pyroscope and proxies do so in plain text.
static char *read_explanation(const pm_otlp_client *self) {
    if (self->answer->len == 0) {
        return g_strdup("");
    }
    Otlp__Status *status = otlp__status__unpack(NULL, self->answer->len, self->answer->data);
    if (status == NULL) {
        return g_strndup((const char *)self->answer->data, self->answer->len);
    }
    char *text = g_strdup(status->text);
    otlp__status__free_unpacked(status, NULL);
    return text;
}

static pm_post_result read_failure(const pm_otlp_client *self, long status) {
    pm_post_result result = {.outcome = PM_POST_REFUSED};
    if (status == 429 || status == 502 || status == 503 || status == 504) {
        curl_off_t seconds = 0;
        self->curl.get(self->handle, CURLINFO_RETRY_AFTER, &seconds);
        result.outcome = PM_POST_TRY_AGAIN;
        result.retry_after = CLAMP(seconds, 0, LONGEST_RETRY_AFTER_S) * G_TIME_SPAN_SECOND;
    }
    g_autofree char *what = g_strdup_printf("HTTP status %ld", status);
    if (status == 401 || status == 403) {
        result.problem = g_strconcat(what, " (see OTEL_EXPORTER_OTLP_HEADERS)", NULL);
    } else {
        g_autofree char *words = read_explanation(self);
        result.problem = describe(self, what, words);
    }
    return result;
}

pm_post_result pm_otlp_client_post(pm_otlp_client *client, GBytes *body) {
    const pm_libcurl *curl = &client->curl;
    g_byte_array_set_size(client->answer, 0);
    curl->set(client->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)g_bytes_get_size(body));
    curl->set(client->handle, CURLOPT_POSTFIELDS, g_bytes_get_data(body, NULL));
    CURLcode code = curl->perform(client->handle);
    if (code != CURLE_OK) {
        // libcurl's detailed message can quote a proxy's password.
        return (pm_post_result){PM_POST_TRY_AGAIN, .problem = g_strdup(curl->describe(code))};
    }
    long status = 0;
    curl->get(client->handle, CURLINFO_RESPONSE_CODE, &status);
    return status / 100 == 2 ? read_acceptance(client) : read_failure(client, status);
}
